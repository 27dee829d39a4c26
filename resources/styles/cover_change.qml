<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|MapTips" labelsEnabled="1">
  <renderer-v2 type="RuleRenderer">
    <rules key="cover_change">
      <rule key="cover_change-0" symbol="0" label="Now buildings" filter="coalesce(cover_after, if(attribute('kind') = 'appeared', 'building', '')) = 'building' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'"/>
      <rule key="cover_change-1" symbol="1" label="Now paving" filter="coalesce(cover_after, if(attribute('kind') = 'appeared', 'building', '')) = 'paved' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'"/>
      <rule key="cover_change-2" symbol="2" label="Now bare ground" filter="coalesce(cover_after, if(attribute('kind') = 'appeared', 'building', '')) = 'bare' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'"/>
      <rule key="cover_change-3" symbol="3" label="Now grass or crops" filter="coalesce(cover_after, if(attribute('kind') = 'appeared', 'building', '')) = 'vegetation' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'"/>
      <rule key="cover_change-4" symbol="4" label="Now trees" filter="coalesce(cover_after, if(attribute('kind') = 'appeared', 'building', '')) = 'trees' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'"/>
      <rule key="cover_change-5" symbol="5" label="Now water" filter="coalesce(cover_after, if(attribute('kind') = 'appeared', 'building', '')) = 'water' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'"/>
      <rule key="cover_change-6" symbol="6" label="Now pools" filter="coalesce(cover_after, if(attribute('kind') = 'appeared', 'building', '')) = 'pool' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'"/>
      <rule key="cover_change-7" symbol="7" label="Other cover" filter="coalesce(coalesce(cover_after, if(attribute('kind') = 'appeared', 'building', '')), '') NOT IN ('building', 'paved', 'bare', 'vegetation', 'trees', 'water', 'pool') AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'"/>
    </rules>
    <symbols>
      <symbol type="fill" name="0" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,200"/>
            <Option type="QString" name="line_width" value="0.8"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="enabled">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="@map_scale &lt; 7200"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="181,23,158,160"/>
            <Option type="QString" name="outline_color" value="181,23,158,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="1" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,200"/>
            <Option type="QString" name="line_width" value="0.8"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="enabled">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="@map_scale &lt; 7200"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="158,158,158,160"/>
            <Option type="QString" name="outline_color" value="158,158,158,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="2" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,200"/>
            <Option type="QString" name="line_width" value="0.8"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="enabled">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="@map_scale &lt; 7200"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="230,159,0,160"/>
            <Option type="QString" name="outline_color" value="230,159,0,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="3" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,200"/>
            <Option type="QString" name="line_width" value="0.8"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="enabled">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="@map_scale &lt; 7200"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="212,240,122,160"/>
            <Option type="QString" name="outline_color" value="212,240,122,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="4" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,200"/>
            <Option type="QString" name="line_width" value="0.8"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="enabled">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="@map_scale &lt; 7200"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="42,157,92,160"/>
            <Option type="QString" name="outline_color" value="42,157,92,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="5" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,200"/>
            <Option type="QString" name="line_width" value="0.8"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="enabled">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="@map_scale &lt; 7200"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="31,95,224,160"/>
            <Option type="QString" name="outline_color" value="31,95,224,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="6" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,200"/>
            <Option type="QString" name="line_width" value="0.8"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="enabled">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="@map_scale &lt; 7200"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="77,225,255,160"/>
            <Option type="QString" name="outline_color" value="77,225,255,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="7" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,200"/>
            <Option type="QString" name="line_width" value="0.8"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="enabled">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="@map_scale &lt; 7200"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="245,239,224,160"/>
            <Option type="QString" name="outline_color" value="245,239,224,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <labeling type="simple">
    <settings>
      <text-style isExpression="1" fieldName="char(8194) || replace(if(attribute('kind') IS NULL AND attribute('cover_after') IS NOT NULL, array_to_string(array_foreach(array(attribute('cover_before'), attribute('cover_after')), coalesce(map_get(map('paved', 'paving', 'bare', 'bare ground', 'vegetation', 'grass or crops'), @element), @element, '?')), ' → '), NULL), char(10), char(8194) || char(10) || char(8194)) || char(8194)" fontFamily="Arial" fontWeight="50" fontSize="8" fontSizeUnit="Point" textColor="255,255,255,255" textOpacity="1">
        <background shapeDraw="1" shapeType="0" shapeSizeType="0" shapeSizeX="0" shapeSizeY="0.5" shapeSizeUnit="MM" shapeRadiiX="1" shapeRadiiY="1" shapeRadiiUnit="MM" shapeFillColor="20,28,36,255" shapeOpacity="0.82" shapeBorderWidth="0"/>
      </text-style>
      <text-format multilineAlign="1"/>
      <placement placement="4" polygonPlacementFlags="2"/>
      <rendering drawLabels="1" obstacle="0" scaleVisibility="1" scaleMin="0" scaleMax="7200" minFeatureSize="5"/>
    </settings>
  </labeling>
  <mapTip enabled="1">&lt;b&gt;[% replace(coalesce(coalesce(attribute('cover_before'), '?') || ' to ' || attribute('cover_after'), 'Changed ground', ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %], [% format_number(area_m2, 0) %] m²&lt;/b&gt;&lt;br&gt;[% replace(coalesce(caption, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %]</mapTip>
</qgis>
